"""Compiles src/*.sol into artifacts/<Name>.json, so that users need no compiler. Run by `make contracts`."""

import json
import posixpath
import re
import tomllib
from pathlib import Path
from typing import Any

import click
import solcx
from solcx.exceptions import SolcError

MAX_CODE_BYTES = 24_576  # EIP-170
IMPORT = re.compile(r'^import\s[^";]*"([^"]+)"', re.MULTILINE)


def read_sources(project: Path, remappings: list[str]) -> dict[str, str]:
    """The project's sources and all that they import, under names that hold no path of this machine."""
    folders = dict(remapping.split("=") for remapping in remappings)
    sources: dict[str, str] = {}
    pending = [path.relative_to(project).as_posix() for path in project.glob("src/*.sol")]
    while pending:
        name = pending.pop()
        if name in sources:
            continue
        remapped = (folders[prefix] + name[len(prefix) :] for prefix in folders if name.startswith(prefix))
        path = project / next(remapped, name)
        if not path.is_file():
            raise click.ClickException(f"{name} is imported, but {path} is missing. Fix the import.")
        sources[name] = path.read_text(encoding="utf-8")
        for target in IMPORT.findall(sources[name]):
            base = posixpath.dirname(name) if target.startswith(".") else ""
            pending.append(posixpath.normpath(posixpath.join(base, target)))
    return sources


def run_solc(project: Path) -> dict[str, Any]:
    """Every contract under src/ by name, built with the settings that forge tests with."""
    profile = tomllib.loads((project / "foundry.toml").read_text(encoding="utf-8"))["profile"]["default"]
    sources = read_sources(project, profile["remappings"])
    outputs = ["abi", "evm.bytecode.object", "evm.deployedBytecode.object"]
    request = {
        "language": "Solidity",
        "sources": {name: {"content": text} for name, text in sorted(sources.items())},
        "settings": {
            "evmVersion": profile["evm_version"],
            "optimizer": {"enabled": profile["optimizer"], "runs": profile["optimizer_runs"]},
            "viaIR": profile["via_ir"],
            "metadata": {"bytecodeHash": profile["bytecode_hash"], "appendCBOR": profile["cbor_metadata"]},
            "outputSelection": {name: {"*": outputs} for name in sources if name.startswith("src/")},
        },
    }
    try:
        reply = solcx.compile_standard(request, solc_binary=project / profile["solc"])
    except SolcError as error:
        raise click.ClickException(error.message) from error
    for warning in reply.get("errors", []):
        click.echo(warning["formattedMessage"], err=True)
    return {name: built for file in reply.get("contracts", {}).values() for name, built in file.items()}


def is_deployable(contract: dict[str, Any]) -> bool:
    """Interfaces and abstract contracts have no code, and inlined libraries have nothing to call."""
    has_function = any(entry["type"] == "function" for entry in contract["abi"])
    is_library = contract["evm"]["deployedBytecode"]["object"].startswith("73" + "00" * 20)
    return bool(contract["evm"]["bytecode"]["object"]) and has_function and not is_library


def render_artifact(name: str, contract: dict[str, Any]) -> str:
    runtime = contract["evm"]["deployedBytecode"]["object"]
    size = len(runtime) // 2
    if size > MAX_CODE_BYTES:
        raise click.ClickException(f"{name} is {size:,} bytes, and chains take {MAX_CODE_BYTES:,}. Split it.")
    click.echo(f"{name}: {size:,} of {MAX_CODE_BYTES:,} bytes")
    artifact = {
        "abi": contract["abi"],
        "bytecode": "0x" + contract["evm"]["bytecode"]["object"],
        "deployedBytecode": "0x" + runtime,
    }
    return json.dumps(artifact, indent=1) + "\n"


@click.command(help=__doc__)
@click.argument("project", type=click.Path(exists=True, path_type=Path), default=Path(__file__).parent)
@click.option("--check", is_flag=True, help="Write nothing, and fail if an artifact is stale.")
def main(project: Path, check: bool) -> None:
    folder = project / "artifacts"
    fresh = {
        folder / f"{name}.json": render_artifact(name, contract)
        for name, contract in run_solc(project).items()
        if is_deployable(contract)
    }
    stored = {path: path.read_text(encoding="utf-8") for path in folder.glob("*.json")}
    stale = sorted(path for path in fresh.keys() | stored.keys() if fresh.get(path) != stored.get(path))
    if check and stale:
        names = ", ".join(path.name for path in stale)
        raise click.ClickException(f"Stale artifacts: {names}. Run `make contracts` and commit the result.")
    folder.mkdir(exist_ok=True)
    for path in stale:
        if path in fresh:
            path.write_text(fresh[path], encoding="utf-8")
        else:
            path.unlink()


if __name__ == "__main__":
    main()
