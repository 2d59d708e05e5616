"""Save an older run in today's format, so that it is whole wherever the process may be killed.

The task's new files wait in a staging folder, which counts only once config.json has the new
version. Replacing that one file therefore upgrades the whole run. The others then move into place.
"""

from contextlib import suppress

from toushi.runs.folder import RunFolder
from toushi.runs.format import FORMAT_VERSION
from toushi.runs.layout import CONFIG, staging_folder
from toushi.runs.migrations import migrate_task_files
from toushi.runs.writer import remove_abandoned_drafts, replace_file, whole_file


def upgrade_run(folder: RunFolder) -> None:
    """Upgrade the run, or finish an upgrade that was cut short. The caller holds the lock."""
    config, task_class, version = folder.read_config()
    _move_staged_files(folder, version)
    if version == FORMAT_VERSION:
        return
    for name, content in migrate_task_files(task_class, version, folder.read).items():
        staged = folder.inside(f"{staging_folder(FORMAT_VERSION)}/{name}")
        staged.parent.mkdir(exist_ok=True)
        with whole_file(staged, permissions_of=folder.inside(name)) as file:
            file.write(content)
    folder.write(CONFIG, config.to_bytes())
    _move_staged_files(folder, FORMAT_VERSION)


def _move_staged_files(folder: RunFolder, version: int) -> None:
    staging = folder.inside(staging_folder(version))
    remove_abandoned_drafts(staging)
    for file in sorted(staging.glob("*")):
        replace_file(file, folder.inside(file.name))
    with suppress(FileNotFoundError):
        staging.rmdir()
