"""The usage in `base_state.json`, which has one entry per request for each named model client."""

from collections import Counter, defaultdict, deque

from ai_history.decoders.base import (
    FieldTable,
    Record,
    TranscriptBuilder,
    TurnDraft,
    add_session_usage,
    get_dict,
    get_number,
    get_records,
    get_str,
)

TOKEN_KEYS = {
    "input": "prompt_tokens",
    "output": "completion_tokens",
    "cache_read": "cache_read_tokens",
    "cache_write": "cache_write_tokens",
    "reasoning": "reasoning_tokens",
}
CHILD_CLIENT_PREFIXES = ("task:", "delegate:")  # copies of the metrics of subagents
REQUEST_FIELDS = FieldTable(duplicate="token_usage.response_id")


class UsageLedger:
    def __init__(self, builder: TranscriptBuilder, state: Record, *, has_children: bool) -> None:
        self._builder = builder
        self._requests: defaultdict[str, deque[Record]] = defaultdict(deque)  # a gateway can reuse a response id
        self._unassigned_cost = 0.0
        for name, metrics in get_dict(state, "stats", "usage_to_metrics").items():
            if not (has_children and name.startswith(CHILD_CLIENT_PREFIXES)):
                self._add_requests(metrics)

    def _add_requests(self, metrics: Record) -> None:
        """Costs have no response id, so they are assigned by index only if every request has one."""
        requests: list[Record] = [{"token_usage": usage} for usage in get_records(metrics, "token_usages")]
        costs, latencies = get_records(metrics, "costs"), get_records(metrics, "response_latencies")
        for key, entries in (("cost", costs), ("latency", latencies)):
            for request, entry in zip(requests, entries, strict=True) if len(entries) == len(requests) else ():
                request[key] = entry.get(key)
        if not costs or len(costs) != len(requests):
            self._unassigned_cost += get_number(get_dict(metrics).get("accumulated_cost"))
        for request in requests:
            self._requests[get_str(request, "token_usage", "response_id")].append(request)

    def assign_usage(self, turn: TurnDraft, response_id: str) -> None:
        """Give `turn` the model and usage of the next request with `response_id`."""
        if response_id and (requests := self._requests.get(response_id)):
            request = requests.popleft()
            self._builder.set_model(turn, get_str(request, "token_usage", "model") or turn.model)
            self._builder.set_usage(turn, **_get_counts(request), input_includes_cache=True)
            self._builder.add_metadata(turn, request, REQUEST_FIELDS)

    def add_remainder(self) -> None:
        """Add the usage that belongs to no event, such as that of title generation."""
        totals: Counter[str] = Counter()
        totals.update({"cost": self._unassigned_cost})
        for requests in self._requests.values():
            for request in requests:
                totals.update(_get_counts(request))
        add_session_usage(self._builder, self._builder.session_id, **totals, input_includes_cache=True)


def _get_counts(request: Record) -> Record:
    counts = {name: get_number(request["token_usage"].get(key)) for name, key in TOKEN_KEYS.items()}
    return counts | {"cost": get_number(request.get("cost"))}
