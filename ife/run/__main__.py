"""Starts Hydra. Nothing heavy is imported until a job begins, so `--help` is quick."""

import io
import os
import sys
from pathlib import Path

import hydra
from hydra.errors import HydraException
from omegaconf import DictConfig
from omegaconf.errors import OmegaConfBaseException

from ife.pipeline.post import joining_processes
from ife.records import gist
from ife.run.mistakes import explain_config_error, show_error
from ife.run.sweep import Outcome

_PACKAGE = Path(__file__).resolve().parents[1]
# A wheel carries conf/ inside the package; a checkout has it beside.
CONF = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parent / "conf"


@hydra.main(config_path=str(CONF), config_name="config", version_base="1.3")
def _job(config: DictConfig) -> Outcome | None:
    from ife.run.launch import launch

    return launch(config)


def main() -> None:
    os.environ["HYDRA_FULL_ERROR"] = "1"  # Hydra then leaves the wording of its errors to us
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # for terminals that lack a character
    try:
        with joining_processes() as post:
            if post.rank == 0:  # only the leader knows Hydra, so there is one folder
                _job()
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


if __name__ == "__main__":
    main()
