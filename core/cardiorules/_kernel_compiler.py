"""A numba compiler pipeline that does only the work that our kernels need.

The first study after installing waits for the compiler. Numba's default pipeline optimizes each
function three times and generates machine code for it, even if it is only ever inlined.
"""

# mypy: allow-untyped-calls
from __future__ import annotations

from collections.abc import Callable
from typing import Any

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler

# These support closures, `with`, `literally` and array expressions, which no kernel uses.
_UNUSED_PASSES = frozenset(
    {
        "DeadBranchPrune",
        "FindLiterallyCalls",
        "InlineClosureLikes",
        "InlineInlinables",
        "InlineOverloads",
        "LiteralPropagationSubPipelinePass",
        "LiteralUnroll",
        "MakeFunctionToJitFunction",
        "NopythonRewrites",
        "RewriteSemanticConstants",
        "WithLifting",
    }
)


class KernelCompiler(Compiler):
    """Pass as `pipeline_class`. A `forceinline` function can then be called only by kernels."""

    def compile_extra(self, function: Callable[..., Any]) -> Any:
        state = self.state
        library_class = _InlineLibrary if state.flags.forceinline else _KernelLibrary
        state.library = library_class(state.targetctx.codegen(), function.__qualname__)
        state.library.enable_object_caching()
        return super().compile_extra(function)

    def define_pipelines(self) -> Any:
        (pipeline,) = super().define_pipelines()
        pipeline.passes = [
            item for item in pipeline.passes if item[0].__name__ not in _UNUSED_PASSES
        ]
        pipeline.finalize()
        return [pipeline]


class _KernelLibrary(JITCodeLibrary):
    """Optimizes once, after the inlined functions have been linked in."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        pass_manager, pass_builder = self._codegen._module_pass_manager()
        pass_manager.run(self._final_module, pass_builder)


class _InlineLibrary(_KernelLibrary):
    """Keeps LLVM IR for its callers to link, and generates no machine code."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        self._ensure_finalized()
        return 0

    @property
    def codegen(self) -> Any:
        return self

    def set_env(self, name: str, environment: Any) -> None:
        """Replace the code generator's method, which would write into the machine code."""
