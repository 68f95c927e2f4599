"""Every use of numba's private names. If a release of numba moves one, mend it here.

`tests/decoder/jit/test_internals.py` says which has moved.

Numba makes a whole program of every function: it optimises it, wraps it for Python and turns it
into machine code, and then does all that again inside each caller. Here a bare kernel becomes only
a *part*, which is LLVM code that is barely optimised. A *program* is made of the parts when Python
calls a kernel, and is optimised once. That halves the time to compile.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from llvmlite import binding
from numba import config, njit, types
from numba.core import compiler, event, typing
from numba.core.caching import FunctionCache
from numba.core.codegen import JITCodeLibrary
from numba.core.dispatcher import _FunctionCompiler
from numba.core.registry import CPUDispatcher

# These serve closures, comprehensions and array expressions, which a bare kernel does without.
_UNUSED_PASSES = {"InlineClosureLikes", "NopythonRewrites"}


def compile_lazily(function: Callable[..., Any], *, bare: bool, **options: Any) -> Any:
    """`numba.njit`, with numpy's rules for division. `bare` turns reference counting off."""
    options |= {"error_model": "numpy", "no_cfunc_wrapper": True}
    if config.DISABLE_JIT or not bare:
        return njit(function, **options)
    return _BareKernel(function, {}, options | {"nopython": True, "_nrt": False})


class _BareKernel(CPUDispatcher):  # type: ignore[misc]
    """A function that is a part to other kernels, and a program to Python."""

    def __init__(self, function: Callable[..., Any], locals: Any, targetoptions: Any) -> None:
        super().__init__(function, locals, targetoptions)
        self._compiler = _Linker(function, self.targetdescr, targetoptions, locals, _PartCompiler)

    def get_call_template(self, given: Any, keywords: Any) -> Any:
        """Type a call from another kernel."""
        declared, given = self._compiler.fold_argument_types(given, keywords)
        hints = (parameter.annotation for parameter in declared.parameters.values())
        signature = self._compiler.part(tuple(map(_settled, given, hints))).signature
        name = self.py_func.__name__
        return typing.make_concrete_template(name, name, [signature]), declared, given, {}

    def get_overload(self, given: Any) -> Any:
        """The key by which such a call finds its code."""
        return self._compiler.part(tuple(given)).fndesc


def _settled(kind: Any, hint: Any = None) -> Any:
    """An argument's type, such that neither a constant nor a narrow `int` makes another part."""
    if isinstance(kind, types.Tuple | types.UniTuple):
        return types.Tuple([_settled(each) for each in kind])
    kind = types.unliteral(kind)
    return types.int64 if hint is int and kind in types.signed_domain else kind


class _Linker(_FunctionCompiler):  # type: ignore[misc]
    """Makes one function's parts and programs."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._parts: dict[tuple[Any, ...], Any] = {}

    def _customize_flags(self, flags: Any) -> Any:
        flags.no_compile = flags.no_cpython_wrapper = True
        return flags

    def part(self, given: tuple[Any, ...]) -> Any:
        if given not in self._parts:
            self._parts[given] = part = super().compile(given, None)
            part.target_context.insert_user_function(part.fndesc, part.fndesc, [part.library])
        return self._parts[given]

    def compile(self, given: Any, result: Any) -> Any:
        part = self.part(tuple(given))
        context, function, environment = part.target_context, part.fndesc, part.environment
        program = _Program(context.codegen(), function.llvm_cpython_wrapper_name)
        program.enable_object_caching()
        program.add_linking_library(part.library)
        context.create_cpython_wrapper(
            program, function, environment, part.call_helper, release_gil=True
        )
        entry = context.get_executable(program, function, environment)
        return part._replace(entry_point=entry, library=program, type_annotation=None)

    # CPython maps and unmaps memory whenever calls cross the end of a 16 kB block of frames, which
    # costs numba's deep recursion a tenth of its time. One huge frame opens a block with room.
    compile.__code__ = compile.__code__.replace(co_stacksize=1 << 15)


class _PartCompiler(compiler.CompilerBase):  # type: ignore[misc]
    def define_pipelines(self) -> list[Any]:
        state = self.state
        state.library = _Part(state.targetctx.codegen(), state.func_id.func_qualname)
        passes = compiler.DefaultPassBuilder.define_nopython_pipeline(state)
        passes.passes = [each for each in passes.passes if each[0].__name__ not in _UNUSED_PASSES]
        passes.finalize()
        return [passes]


class _Part(JITCodeLibrary):  # type: ignore[misc]
    def _optimize_functions(self, module: Any) -> None:
        """Only shrink the code, since every caller copies it."""
        module.data_layout = self._codegen._data_layout
        passes = binding.create_new_module_pass_manager()
        passes.add_sroa_pass()
        passes.add_simplify_cfg_pass()
        passes.add_instruction_combine_pass()
        passes.run(module, self._codegen._pass_builder())

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _Program(JITCodeLibrary):  # type: ignore[misc]
    """It has the name of the wrapper that Python calls."""

    def add_ir_module(self, module: Any) -> None:
        for attribute in "noinline", "optnone":  # The wrapper is long, and only unpacks arguments.
            module.get_global(self.name).attributes.add(attribute)
        super().add_ir_module(module)

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        for function in self._final_module.functions:
            if function.name != self.name and not function.is_declaration:
                function.linkage = binding.Linkage.internal  # LLVM may then drop unread arguments.
        builder = self._codegen._pass_builder()
        builder.getModulePassManager().run(self._final_module, builder)


def cache_on_disk(compiled: Any, stamp: str, *, bare: bool) -> None:
    """Keep a function's machine code between runs, until its own file or `stamp` changes."""
    with suppress(RuntimeError):  # With nowhere to write, each run compiles afresh.
        compiled._cache = _Cache(compiled.py_func, stamp, bare)


class _Cache(FunctionCache):  # type: ignore[misc]
    """Numba's cache, but quicker to start, and aware that kernels call those of other files."""

    def __init__(self, function: Callable[..., Any], stamp: str, bare: bool) -> None:
        super().__init__(function)
        self._bare = bare
        # numba compares this before it unpickles signatures, whose classes may have gone since.
        self._cache_file._version = self._cache_file._version, stamp

    def load_overload(self, signature: Any, context: Any) -> Any:
        if self._bare:  # It needs none of the library that numba takes a third of a second to load.
            return self._load_overload(signature, context)
        return super().load_overload(signature, context)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(OSError):  # A full disk costs only the time to compile again.
            super().save_overload(signature, compiled)


def on_compile(callback: Callable[[Callable[..., Any]], None]) -> None:
    """From now on, call `callback` with each function that is compiled and not found in a cache."""

    class Listener(event.Listener):  # type: ignore[misc]
        def on_start(self, started: Any) -> None:
            callback(started.data["dispatcher"].py_func)

        def on_end(self, ended: Any) -> None:
            pass

    event.register("numba:compile", Listener())


def array_data(context: Any, builder: Any, array_type: Any, array: Any) -> Any:
    """While generating LLVM code, the pointer to an array's first element."""
    return context.make_array(array_type)(context, builder, array).data
