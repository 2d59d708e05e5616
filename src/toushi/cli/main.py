"""Parse the command line, run the command, and turn failures into messages and exit codes."""

import sys
from collections.abc import Sequence

from toushi import __version__
from toushi.cli import commands, inspection
from toushi.cli.chat import chat
from toushi.cli.demo import demo
from toushi.cli.parsing import Subcommand
from toushi.cli.predict import predict
from toushi.cli.process import prepare_process
from toushi.config.options import Option
from toushi.config.settings import BUDGET, DEVICE, ENCODING
from toushi.console import show
from toushi.errors import InputError, TrainingError, is_out_of_memory, unknown
from toushi.messages import Message, say_error
from toushi.tasks import options_for


def _translate_options(*names: str) -> list[Option]:
    return [option for option in options_for("translate", "predict") if option.name in names]


DEVICE_ALONE = [option for option in DEVICE if option.name == "device"]
COMMANDS = {
    "demo": Subcommand(demo, DEVICE_ALONE),
    "train": Subcommand(commands.train, (), "train"),
    "resume": Subcommand(commands.resume, [*BUDGET, *DEVICE]),
    "predict": Subcommand(predict, DEVICE, "predict"),
    "chat": Subcommand(chat, [*DEVICE, *options_for("chat", "predict")]),
    "evaluate": Subcommand(commands.evaluate, DEVICE, "evaluate"),
    "translate": Subcommand(
        commands.translate,
        [*DEVICE, ENCODING, *_translate_options("beam", "keep", "glossary", "memory")],
    ),
    "compare": Subcommand(commands.compare, DEVICE, "evaluate"),
    "inspect": Subcommand(inspection.inspect, DEVICE, "predict"),
    "trace": Subcommand(inspection.trace, [ENCODING]),
    "lab": Subcommand(inspection.lab),
    "doctor": Subcommand(inspection.doctor),
    "import": Subcommand(commands.import_model, DEVICE_ALONE),
    "export": Subcommand(commands.export),
    "serve": Subcommand(
        commands.serve, [*DEVICE, ENCODING, *_translate_options("keep", "glossary", "memory")]
    ),
    "datasets": Subcommand(commands.datasets),
}


def main(arguments: Sequence[str] | None = None) -> int:
    prepare_process()
    name, *rest = (sys.argv[1:] if arguments is None else arguments) or ["--help"]
    try:
        try:
            return run_command(name, rest)
        finally:
            show("", end="")  # whatever a library has left in the buffer
    except InputError as error:
        _report_failure(error.message)
        return 2
    except TrainingError as error:
        _report_failure(error.message)
        return 1
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # as after `| head`: the reader has all that it wants
        return 0
    except OSError as error:
        _report_failure(_describe_system_error(error))
        return 2
    except (RuntimeError, MemoryError) as error:
        if not is_out_of_memory(error):
            raise
        cause = Message(
            "command-out-of-memory",
            "out of memory. Close other programs, or try a smaller --beam or --device cpu.",
        )
        _report_failure(cause)
        return 1


def run_command(name: str, arguments: list[str]) -> int:
    if name in ("-h", "--help"):
        show(format_overview())
    elif name == "--version":
        show(f"toushi {__version__}")
    elif name not in COMMANDS:
        raise unknown("command", name, COMMANDS)
    else:
        return COMMANDS[name](name, arguments)
    return 0


def format_overview() -> str:
    lines = [f"  {name:<10}{command.summary}\n" for name, command in COMMANDS.items()]
    return (
        "usage: toushi COMMAND ... | --version\n\n"
        f"A Transformer you can read, train on your own files, and see through.\n\n{''.join(lines)}"
        "\n`toushi COMMAND --help` lists a command's flags. Start with: toushi demo"
    )


def _report_failure(cause: str) -> None:
    say_error("command-failed", "toushi: {cause}", cause=cause)


def _describe_system_error(error: OSError) -> Message:
    cause = error.strerror or error
    if error.filename:
        return Message("unusable-path", "{path}: {cause}.", path=error.filename, cause=cause)
    return Message("system-error", "{cause}.", cause=cause)
