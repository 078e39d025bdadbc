"""Puts a failure to load a model into one line with its remedy."""

from collections.abc import Iterator

from huggingface_hub import errors as hub

from ife.records import gist


def explain_load_error(error: BaseException, name: str, revision: str | None) -> str:
    for cause in _causes(error):
        status = getattr(getattr(cause, "response", None), "status_code", None)
        if isinstance(cause, hub.GatedRepoError) or status == 403:
            return (
                f"No access to {name}: it is gated or blocked. Request access at "
                f"https://huggingface.co/{name}, then run `hf auth login` or set HF_TOKEN."
            )
        if isinstance(cause, hub.RevisionNotFoundError):
            return f"{name} has no revision '{revision}'. Check model.revision."
        if isinstance(cause, hub.RepositoryNotFoundError | hub.HFValidationError):
            return (
                f"'{name}' is neither a folder nor a model on the hub. Check model.name; "
                "for a private model, run `hf auth login`."
            )
    reason = gist(error)
    return f"Cannot load {name}: {reason}. Check that its config, tokenizer and weights are whole."


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__ or error.__context__
