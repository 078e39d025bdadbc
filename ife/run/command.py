"""Starts Hydra. Nothing heavy is imported until a job begins, so `--help` is quick."""

import io
import os
import sys

import hydra
from hydra.errors import HydraException
from omegaconf import DictConfig
from omegaconf.errors import OmegaConfBaseException

from ife.pipeline.post import joining_processes
from ife.presets import CONF
from ife.records import gist
from ife.run.mistakes import explain_config_error, show_error
from ife.run.sweep import Outcome


def _job(config: DictConfig) -> Outcome | None:
    from ife.run.launch import launch

    return launch(config)


def main(config_name: str) -> None:
    os.environ["HYDRA_FULL_ERROR"] = "1"  # Hydra then leaves the wording of its errors to us
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # for terminals that lack a character
    try:
        with joining_processes() as post:
            if post.rank == 0:  # only the leader knows Hydra, so there is one folder
                hydra.main(str(CONF), config_name, version_base="1.3")(_job)()
            else:
                from ife.pipeline.team import follow

                sys.exit(0 if follow(post) else 1)
    except (HydraException, OmegaConfBaseException, OSError) as error:
        show_error(explain_config_error(error))
        sys.exit(1)
    except RuntimeError as error:  # a job's own errors never get this far
        show_error(
            f"The launcher stopped: {gist(error)}. Once that is put right, the same command goes "
            "on from what is stored."
        )
        sys.exit(1)
    except KeyboardInterrupt:
        show_error("Interrupted. The same command goes on from what is stored.")
        sys.exit(130)
