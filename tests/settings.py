"""Settings with the defaults of conf/, and any changes as keywords."""

import pkgutil
from functools import cache

from omegaconf import OmegaConf

from ife.run.config import compose_job


@cache
def _defaults(group, choice):
    return OmegaConf.to_container(compose_job({group: choice})[group], resolve=True)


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
priming_study = _builder("study", "priming")
