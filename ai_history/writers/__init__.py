"""Render sessions in the output formats. Writers depend on the model and on no specific agent."""
