"""Reader for `/btw` topics: side questions about a session, stored in one file per topic."""

from ai_history.decoders.base import Source, TranscriptBuilder, get_list, read_json, read_sidecar_text
from ai_history.decoders.omp.fields import SIDE_QUESTION_FIELDS


def read_side_questions(source: Source) -> TranscriptBuilder:
    topic = read_json(source.path)
    builder = TranscriptBuilder(source)
    builder.origin_id = source.metadata["origin"]
    builder.title = read_sidecar_text(source.path.parent, source.related_files[0].name)
    for exchange in (topic, *get_list(topic, "followUps")):
        with builder.guard_record(exchange, SIDE_QUESTION_FIELDS):
            builder.add_prompt(exchange["question"], exchange.get("createdAt"))
            builder.append_text(builder.add_response(), exchange.get("answer"))
            if error_message := exchange.get("error"):
                builder.add_event("error", error_message, exchange.get("updatedAt"))
    return builder
