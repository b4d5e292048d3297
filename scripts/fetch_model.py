"""Prints the folder of a Hugging Face model, after downloading what an example program needs of it."""

import argparse
import json
import logging
import os
import sys
from pathlib import Path

from huggingface_hub import errors, hf_hub_download, try_to_load_from_cache

DEFAULT_MODELS = {
    "generate": ("HuggingFaceTB/SmolLM2-135M-Instruct", "openai-community/gpt2"),
    "transcribe": ("openai/whisper-tiny",),
}
# Checked here too, to spare the download of weights that the program would refuse.
ARCHITECTURES = {"generate": ("gpt2", "llama", "mistral", "qwen2"), "transcribe": ("whisper",)}
WEIGHTS = "model.safetensors"
INDEX = "model.safetensors.index.json"


class UnusableModelError(Exception):
    """The hub has the model, but not in a form that can run."""


def shards_of(index: Path) -> list[str]:
    return sorted(set(json.loads(index.read_text(encoding="utf-8-sig"))["weight_map"].values()))


def cached(name: str, program: str) -> Path | None:
    """The model's folder, if it can be used without the network."""
    config = try_to_load_from_cache(name, "config.json")
    if not isinstance(config, str):
        return None
    folder = Path(config).parent
    weights = shards_of(folder / INDEX) if (folder / INDEX).exists() else [WEIGHTS]
    settings = ["tokenizer.json", *(["generation_config.json"] if program == "transcribe" else [])]
    return folder if all((folder / file).exists() for file in [*settings, *weights]) else None


def download_if_present(name: str, file: str) -> Path | None:
    try:
        return Path(hf_hub_download(name, file))
    except errors.LocalEntryNotFoundError:  # The hub did not answer, so the file may well be there.
        raise
    except errors.EntryNotFoundError:
        return None


def download(name: str, program: str) -> Path:
    """The weights come last, so their presence means that everything else is there."""
    config = download_if_present(name, "config.json")
    if config is None:
        raise UnusableModelError("it has no config.json")
    architecture = json.loads(config.read_text(encoding="utf-8-sig")).get("model_type")
    if architecture not in ARCHITECTURES[program]:
        raise UnusableModelError(
            f"{architecture} is not a supported architecture (only {', '.join(ARCHITECTURES[program])})"
        )
    if download_if_present(name, "tokenizer.json") is None:
        raise UnusableModelError("it has no tokenizer.json")
    download_if_present(name, "generation_config.json")
    print(f"run: downloading the weights of {name}", file=sys.stderr)
    if not sys.stderr.isatty():
        os.environ.setdefault("TQDM_POSITION", "-1")  # The client's switch for progress without a terminal.
    if download_if_present(name, WEIGHTS) is None:
        index = download_if_present(name, INDEX)
        if index is None:
            raise UnusableModelError("it has no safetensors weights")
        for shard in shards_of(index):
            hf_hub_download(name, shard)
    return config.parent


def cause_of(error: Exception) -> str:
    if isinstance(error, errors.GatedRepoError):
        return "it is gated: accept its terms on the hub, and set HF_TOKEN"
    if isinstance(error, errors.RepositoryNotFoundError | errors.HFValidationError):
        return "it is neither a folder here nor a model on the hub (a private one needs HF_TOKEN)"
    response = getattr(error, "response", getattr(error.__cause__, "response", None))
    if response is not None:
        return f"it is no folder here, and the hub does not serve it (HTTP {response.status_code})"
    if isinstance(error, errors.LocalEntryNotFoundError):
        return "it is not in the cache, and the hub cannot be reached; --model also takes a folder"
    return " ".join(str(error).split()) or type(error).__name__


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", nargs="?", help="default: the program's usual model")
    parser.add_argument("--program", choices=list(DEFAULT_MODELS), default="generate")
    arguments = parser.parse_args()
    name, program = arguments.name, arguments.program
    # The client logs each retry; its progress bars do not go through the log.
    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)

    failures: list[str] = []
    for candidate in [name] if name else DEFAULT_MODELS[program]:
        try:
            folder = cached(candidate, program) or download(candidate, program)
        except Exception as error:  # The client passes on the errors of whichever HTTP library it uses.
            failures.append(f"cannot fetch {candidate}: {cause_of(error)}")
            continue
        if failures:
            print(f"run: {failures[0]}. Using {candidate}.", file=sys.stderr)
        print(folder)
        return 0
    print(f"run: {failures[0]}", file=sys.stderr)
    return 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)
