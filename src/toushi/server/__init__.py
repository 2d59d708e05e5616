"""A run behind HTTP.

app.py             `toushi serve`: puts the parts below together
routes.py          toushi's own routes; libretranslate.py and openai.py have those of other APIs
chat.py            the page's conversation
completion.py      the rest of a translation whose start is typed
corrections/       confirmed translations: their file, their exact matches, and learning from them
documents/         uploaded documents, for the editor and for LibreTranslate's clients
service.py         the run and its predictor, as the routes use them
worker.py          the thread in which the model works, and one for the inspector
batching.py        lets requests share a batch
requests.py        what a client may ask; gate.py limits how much, and access.py who
refusals.py        errors as responses; errors.py has one with a status of its own
wording.py         messages in the client's language
home.py            the page at /, whose scripts are in page/; page/main.js lists them
listening.py       the socket, and the server that listens on it
"""
