"""Documents over HTTP, for the page's editor and for LibreTranslate's `/translate_file`.

The server keeps no upload: the editor holds the file, and sends it again to get its translation.

routes.py     the editor's routes, and the download
service.py    opens, translates and renders a document for a request
uploads.py    an upload in a temporary folder
steps.py      the work on a file, which needs no model
processes.py  does such a step in a process of its own
accounts.py   what is left untranslated, for the client
downloads.py  translated files, until they are fetched
"""
