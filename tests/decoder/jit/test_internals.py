"""Numba's private names: they are where we expect them, and only one module uses them."""

import pkgutil
import re
from pathlib import Path

import numpy as np
import pytest
from numba import njit

ROOT = Path(__file__).parents[3]
MOVED = "has moved in this release of numba; mend decoder/jit/internals.py"


def double(number):
    return 2 * number


@pytest.mark.parametrize(
    "name",
    [
        "numba.core.caching:FunctionCache._load_overload",
        "numba.core.caching:FunctionCache.load_overload",
        "numba.core.caching:FunctionCache.save_overload",
        "numba.core.event:Listener.on_start",
        "numba.core.event:register",
        "numba.core.base:BaseContext.make_array",
        "numba.core.options:DefaultOptions._nrt",
        "numba.core.codegen:CPUCodegen._pass_builder",
        "numba.core.codegen:JITCodeLibrary._optimize_functions",
        "numba.core.codegen:JITCodeLibrary._optimize_final_module",
        "numba.core.codegen:JITCodeLibrary._finalize_final_module",
        "numba.core.compiler:CompilerBase.define_pipelines",
        "numba.core.compiler:DefaultPassBuilder.define_nopython_pipeline",
        "numba.core.cpu:CPUContext.create_cpython_wrapper",
        "numba.core.cpu:CPUContext.get_executable",
        "numba.core.cpu:CPUContext.insert_user_function",
        "numba.core.dispatcher:_FunctionCompiler._customize_flags",
        "numba.core.registry:CPUDispatcher.get_call_template",
        "numba.core.registry:CPUDispatcher.get_overload",
    ],
)
def test_a_private_name_is_in_its_place(name):
    try:
        pkgutil.resolve_name(name)
    except (ImportError, AttributeError):
        pytest.fail(f"{name} {MOVED}")


def test_a_compiled_function_has_a_cache_with_a_stamp():
    found = njit(double, cache=True)
    for name in ("_cache", "_cache_file", "_version"):
        assert hasattr(found, name), f"{name} {MOVED}"
        found = getattr(found, name)


@pytest.mark.parametrize("bare", [False, True])
def test_the_cache_is_used_until_its_stamp_changes(tmp_path, monkeypatch, bare):
    from phonotrellis.decoder.jit import internals

    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path))
    compiled = []
    internals.on_compile(compiled.append)
    for stamp, compilations in [("one", 1), ("one", 1), ("other", 2)]:
        function = internals.compile_lazily(double, bare=bare)
        internals.cache_on_disk(function, stamp, bare=bare)
        assert function(21) == 42
        assert compiled.count(double) == compilations, f"the cache or its events {MOVED}"


def test_a_callee_is_compiled_once_and_gets_no_machine_code_of_its_own():
    from phonotrellis.decoder.jit import internals

    def shifted(number: int, by: tuple[int, int]):
        return number << by[0] + by[1]

    callee = internals.compile_lazily(shifted, bare=True)

    def caller(narrow, wide):
        return callee(narrow[0], (40, 0)), callee(wide, (wide, 1)), callee(-3, (1, 1))

    expected = -7 << 40, 5 << 6, -12
    for bare in True, False:
        assert internals.compile_lazily(caller, bare=bare)(np.int32([-7]), 5) == expected
    assert len(callee._compiler._parts) == 1 and not callee.signatures
    assert callee(1, (2, 3)) == 32
    assert len(callee._compiler._parts) == 1


def test_no_other_module_uses_one():
    private = re.compile(r"numba\.(core|cpython|np)\b|\b_nrt\b|\._cache\b|make_array")
    sources = [
        path
        for name in ("audio", "decoder", "lexicon", "phonotrellis")
        for path in (ROOT / name).rglob("*.py")
    ]
    assert [path.name for path in sources if private.search(path.read_text())] == ["internals.py"]
