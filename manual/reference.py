"""The reference page: every public name, with its signature and docstring."""

import inspect
import re
from types import ModuleType

import fhat

_EXAMPLE = re.compile(r"^>>> .*?(?=\n\n|\Z)", re.MULTILINE | re.DOTALL)


def public_items(module=fhat, prefix="fh"):
    for name in sorted(_public_names(module), key=str.casefold):
        value = getattr(module, name)
        if isinstance(value, ModuleType):
            yield from public_items(value, f"{prefix}.{name}")
        elif callable(value):
            yield f"{prefix}.{name}", value


def _public_names(module):
    if hasattr(module, "__all__"):
        return module.__all__
    members = vars(module).items()
    own = (name for name, value in members if getattr(value, "__module__", "") == module.__name__)
    return [name for name in own if not name.startswith("_")]


def _signature(value):
    if isinstance(value, type) and (issubclass(value, BaseException) or value is fhat.Fit):
        return ""
    given = [p for p in inspect.signature(value).parameters.values() if p.name != "self"]
    return str(inspect.Signature([p.replace(annotation=p.empty) for p in given]))


def _entry(name, value, depth):
    text = _EXAMPLE.sub(r"```pycon\n\g<0>\n```", inspect.getdoc(value) or "")
    call = _signature(value) if callable(value) else ""
    return f"{'#' * depth} {name}\n\n" + (f"`{name}{call}`\n\n" if call else "") + text


def reference_page():
    entries = ["# Reference"]
    for name, value in public_items():
        entries.append(_entry(name, value, 2))
        if value is fhat.Fit:
            documented = (n for n, member in vars(value).items() if n[0] != "_" and member.__doc__)
            shown = [n for n in documented if n not in (*value.__dataclass_fields__, "of")]
            entries += [_entry(f"fit.{member}", getattr(value, member), 3) for member in shown]
    return "\n\n".join(entries)
