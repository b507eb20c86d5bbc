from chamber.cli.options import ConfigPath


def command(config: ConfigPath) -> None:
    """Run the daemon until it is stopped.

    Example: chamber run chamber.toml
    """
    import asyncio
    import logging

    from chamber.config.load import load_config
    from chamber.daemon import serve
    from chamber.devices.wiring import check_wiring

    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", datefmt="%Y-%m-%dT%H:%M:%S%z")
    logging.getLogger("chamber").setLevel(logging.INFO)
    settings = load_config(config)
    check_wiring(settings, config)
    asyncio.run(serve(settings, asyncio.Event()))
