# Our own messages, plainly, and only warnings from libraries.
version: 1
formatters:
  plain:
    format: "%(message)s"
handlers:
  console:
    class: logging.StreamHandler
    formatter: plain
    stream: ext://sys.stdout
root:
  level: WARNING
  handlers: [console]
loggers:
  ife:
    level: INFO
  # It warns at every 8-bit product.
  bitsandbytes:
    level: ERROR
disable_existing_loggers: false
