import click

from ci_determinism.config import schema


@click.command("schema")
def command() -> int:
    """Print the configuration's JSON Schema, for editors."""
    click.echo(schema.text(), nl=False)
    return 0
