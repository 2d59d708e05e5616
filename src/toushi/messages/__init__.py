"""All that toushi tells a person, besides its results.

message.py    a message is a code and its values
language.py   the language that toushi speaks now
catalogue.py  the gettext catalogue, which has the Chinese for each code
logger.py     progress and notices go through `logging`
amounts.py    counts and durations, as parts of a message
names.py      names of scores, and help
lists.py      several messages as one
"""

from toushi.messages.amounts import counted, duration
from toushi.messages.language import current_language
from toushi.messages.lists import join_clauses, join_lines, join_sentences, listed
from toushi.messages.logger import is_muted, muted, say, say_error, warn
from toushi.messages.message import Message, code_of, edit_values, in_language
from toushi.messages.names import named

__all__ = [
    "Message", "code_of", "counted", "current_language", "duration", "edit_values", "in_language",
    "is_muted", "join_clauses", "join_lines", "join_sentences", "listed", "muted", "named", "say",
    "say_error", "warn",
]  # fmt: skip
