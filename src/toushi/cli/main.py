"""Parse the command line, run the command, and turn failures into messages and exit codes."""

import sys
from collections.abc import Sequence
from dataclasses import replace

from toushi import __version__
from toushi.cli import commands, homework, inspection
from toushi.cli.chat import chat
from toushi.cli.demo import demo
from toushi.cli.help import format_overview
from toushi.cli.parsing import HELP_FLAGS, take_language
from toushi.cli.predict import predict
from toushi.cli.process import prepare_process, process_language
from toushi.cli.subcommand import Subcommand
from toushi.config.options import Option
from toushi.config.settings import BUDGET, DEVICE, ENCODING, LEARNING, MODIFY
from toushi.console import STANDARD_OUTPUT, show
from toushi.errors import InputError, TrainingError, is_out_of_memory, unknown
from toushi.messages import Message, say_error
from toushi.tasks import options_for


def _translate_options(*names: str) -> list[Option]:
    return [option for option in options_for("translate", "predict") if option.name in names]


DEVICE_ALONE = [option for option in DEVICE if option.name == "device"]
OPENING = [*DEVICE, MODIFY]  # what `load_run` takes
MODIFY_EACH = replace(MODIFY, kind=list[str], help=f"{MODIFY.help} Give it twice for one each.")
COMMANDS = {
    "demo": Subcommand(demo, DEVICE_ALONE),
    "train": Subcommand(commands.train, [MODIFY], "train"),
    "resume": Subcommand(commands.resume, [*BUDGET, *OPENING]),
    "predict": Subcommand(predict, OPENING, "predict"),
    "chat": Subcommand(chat, [*OPENING, *options_for("chat", "predict")]),
    "evaluate": Subcommand(commands.evaluate, OPENING, "evaluate"),
    "translate": Subcommand(
        commands.translate,
        [*OPENING, ENCODING, *_translate_options("beam", "keep", "glossary", "memory")],
    ),
    "learn": Subcommand(commands.learn, [*LEARNING, *OPENING]),
    "compare": Subcommand(commands.compare, [*DEVICE, MODIFY_EACH], "evaluate"),
    "report": Subcommand(inspection.report, [MODIFY]),
    "inspect": Subcommand(inspection.inspect, OPENING, "predict"),
    "trace": Subcommand(inspection.trace, [ENCODING, MODIFY]),
    "lab": Subcommand(inspection.lab),
    "doctor": Subcommand(inspection.doctor, [MODIFY]),
    "exercises": Subcommand(homework.exercises),
    "check": Subcommand(homework.check),
    "import": Subcommand(commands.import_model, DEVICE_ALONE),
    "export": Subcommand(commands.export, [MODIFY]),
    "serve": Subcommand(
        commands.serve, [*OPENING, ENCODING, *_translate_options("keep", "glossary", "memory")]
    ),
    "datasets": Subcommand(commands.datasets),
}


def main(arguments: Sequence[str] | None = None) -> int:
    prepare_process()
    try:
        lang, words = take_language(sys.argv[1:] if arguments is None else arguments)
    except InputError as error:
        _report_failure(error.message)
        return 2
    with process_language(lang):
        return _run_and_report_failure(words or ["--help"])


def _run_and_report_failure(words: list[str]) -> int:
    try:
        try:
            return run_command(words[0], words[1:])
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
    if name in HELP_FLAGS:
        show(format_overview({name: x.description[0] for name, x in COMMANDS.items()}))
    elif name == "--version":
        show(f"toushi {__version__}")
    elif name not in COMMANDS:
        raise unknown(Message("kind-command", "command"), name, COMMANDS)
    else:
        return COMMANDS[name](name, arguments)
    return 0


def _report_failure(cause: str) -> None:
    say_error("command-failed", "toushi: {cause}", cause=cause)


def _describe_system_error(error: OSError) -> Message:
    if path := error.filename:
        path = Message("standard-output", "standard output") if path == STANDARD_OUTPUT else path
        return Message("unusable-path", "{path}: {cause}.", path=path, cause=error)
    return Message("system-error", "{cause}.", cause=error)
