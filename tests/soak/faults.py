"""What goes wrong. Each fault strikes amid requests, and ends when the product has recovered."""

from soak.editor import BUDGETS
from soak.gauges import require_end


def kill_worker(editor, user):
    worker = editor.await_worker()
    user.burst()
    worker.kill()
    user.type_on()
    editor.await_worker(unlike=worker)


def freeze_worker(editor, user):
    """For good: the server must notice, and replace it."""
    worker = editor.await_worker()
    user.burst()
    worker.suspend()
    user.burst()
    user.ask_by_hand()  # which has no deadline
    editor.await_worker(unlike=worker)
    require_end(worker)


def pause_worker(editor, user):
    """Its answers come late, to requests that have ended."""
    worker = editor.await_worker()
    worker.suspend()
    for _ in range(5):
        user.burst()
        editor.client.linger(0.03)
    if worker.is_running():  # on a slow machine the pause can pass for a freeze
        worker.resume()


def reload_model(editor, user):
    worker = editor.await_worker()
    following = BUDGETS.index(editor.settings["tokenBudget"]) + 1
    editor.settings["tokenBudget"] = BUDGETS[following % len(BUDGETS)]
    editor.settings["drafts"] = not editor.settings.get("drafts", True)
    user.burst()
    editor.configure()
    user.type_on()
    editor.await_worker(unlike=worker)
    require_end(worker)


def kill_indexer(editor, user):
    """The next one comes after up to 30 s, and the user works on meanwhile."""
    indexer = editor.await_indexer()
    user.step(user.switch_branch)
    indexer.kill()
    require_end(indexer)


def freeze_indexer(editor, user):
    indexer = editor.await_indexer()
    user.step(user.save)
    indexer.suspend()
    for deed in (user.switch_branch, user.type_on, user.save, user.ask_by_hand):
        user.step(deed)

    def is_ended():
        user.step(user.burst)  # it is only watched while the user works
        editor.client.linger(0.2)
        return not indexer.is_running()

    editor.client.until(is_ended, "the frozen indexer to be ended")


def switch_index_off(editor, user):
    _restart_indexer_by(editor, user, index=False)


def break_secret_files(editor, user):
    """All text is held until it is mended."""
    _restart_indexer_by(editor, user, secretFiles=["[z-a]"])


def _restart_indexer_by(editor, user, **settings):
    editor.await_indexer()
    editor.scan_files()
    editor.configure(**settings)
    user.type_on()
    editor.client.until(lambda: not editor.indexer(), "the indexer to leave")
    editor.configure()
    editor.await_indexer()


def freeze_server(editor, user):
    editor.server().suspend()
    for _ in range(5):
        user.burst()
    editor.client.linger(0.3)
    editor.server().resume()


def kill_server(editor, user):
    others = [editor.await_worker(), editor.await_indexer()]
    user.audit_all()
    editor.count_usage()
    user.burst()
    editor.client.kill()
    editor.client.read_to_end()
    editor.ledger.write_off()
    for process in others:
        require_end(process)
    editor.start()


# A reload comes with each round of kills, since it resets the server's growing delay.
ROUND = (
    kill_worker,
    freeze_worker,
    pause_worker,
    reload_model,
    kill_indexer,
    freeze_indexer,
    switch_index_off,
    break_secret_files,
    freeze_server,
)
