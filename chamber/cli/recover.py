from chamber.cli.context import who
from chamber.cli.options import ConfigPath
from chamber.cli.verify import print_problems
from forecasting.errors import InputError


def command(config: ConfigPath) -> None:
    """Save all that can be read of a damaged store into a new one. The old file is kept.

    Stop the daemon first. A daemon that meets the damage does this by itself.

    Example: chamber recover chamber.toml
    """

    from chamber.config.load import load_config
    from chamber.storage.database import daemon_is_running, sole_daemon
    from chamber.storage.recovery import is_worth_recovering, recover
    from forecasting.tables.wording import counted

    settings = load_config(config)
    if daemon_is_running(settings.data_dir):
        raise InputError(f"A daemon is using {settings.data_dir}. Stop it first.")
    if not is_worth_recovering(settings.data_dir):
        print("The store has no new damage, so nothing was changed.")
        return
    with sole_daemon(settings.data_dir):
        done = recover(settings.data_dir, who(""))
    print(f"Recovered. The damaged file is kept in {done.set_aside}.")
    print(
        "These are lost or in doubt, as `chamber verify` will go on saying:"
        if done.lost
        else "Nothing was lost."
    )
    print_problems(done.lost, settings)
    if done.rebuilt_minutes:
        print(f"Made {counted(done.rebuilt_minutes, 'minute')} again from the seconds.")
