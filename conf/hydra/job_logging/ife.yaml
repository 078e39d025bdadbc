# Our own messages, plainly, and only warnings from libraries.
version: 1
formatters:
  plain:
    format: "%(message)s"
  stamped:
    format: "[%(asctime)s] %(message)s"
handlers:
  console:
    class: logging.StreamHandler
    formatter: plain
    stream: ext://sys.stdout
  file:
    class: logging.FileHandler
    formatter: stamped
    encoding: utf-8
    filename: ${hydra.runtime.output_dir}/${hydra.job.name}.log
root:
  level: WARNING
  handlers: [console, file]
loggers:
  ife:
    level: INFO
  # It warns at every 8-bit product.
  bitsandbytes:
    level: ERROR
disable_existing_loggers: false
