"""Settings with the defaults of conf/, and any changes as keywords."""

import pkgutil
from functools import cache
from pathlib import Path

from hydra import compose, initialize_config_dir
from omegaconf import OmegaConf

CONF = Path(__file__).parents[1] / "conf"


@cache
def _defaults(group, choice):
    with initialize_config_dir(str(CONF), version_base="1.3"):
        return OmegaConf.to_container(compose("config", [f"{group}={choice}"])[group], resolve=True)


def _builder(group, choice):
    def build(**changes):
        values = _defaults(group, choice) | changes
        return pkgutil.resolve_name(values.pop("_target_"))(**values)

    return build


local_model = _builder("model", "hf")
server_model = _builder("model", "api")
generated_corpus = _builder("corpus", "pronoun")
file_corpus = _builder("corpus", "file")
concat_mode = _builder("mode", "concat")
finetune_mode = _builder("mode", "finetune")
vector_mode = _builder("mode", "vector")
