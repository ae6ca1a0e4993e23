"""Joins a model, its tokenizer and its caches into something that answers requests."""

from dataclasses import asdict, replace

from foretype_inference.api import (
    LEAST_TOKEN_BUDGET,
    DeviceLostError,
    ForetypeError,
    ModelInfo,
    ModelOptions,
    Request,
    StateListener,
)
from foretype_inference.engine.caches import CachePool
from foretype_inference.engine.calibration import calibrate
from foretype_inference.engine.decode import Decoder
from foretype_inference.engine.heap import return_free_memory
from foretype_inference.engine.reading import check_tokens, shift_of
from foretype_inference.engine.scheduler import USUAL_CACHES, Pace, Steps
from foretype_inference.model.load import find_model
from foretype_inference.model.loaded import Loaded, explaining_lack_of_memory
from foretype_inference.prompt.builder import PromptBuilder
from foretype_inference.prompt.formats import Format, check_format_name, choose_format
from foretype_inference.prompt.tokenizer import Tokenizer


class Engine:
    def __init__(
        self,
        loaded: Loaded,
        tokenizer: Tokenizer,
        family: Format,
        drafts: bool,
        caches: int = USUAL_CACHES,
    ) -> None:
        """It holds fewer `caches` if memory is short."""
        model, limits = loaded.model, loaded.limits
        self._builder = PromptBuilder(tokenizer, family, limits.token_budget)
        self._model, self._is_lost = model, loaded.is_lost
        shift = shift_of(limits, self._builder.bos)
        # A shift could drop an infill prompt's markers or suffix, which would change the task.
        self._decoder = Decoder(model, tokenizer, None if family.infill else shift, drafts)
        count = max(1, min(caches, loaded.cache_memory // model.cache_bytes(limits.context)))
        self._caches = CachePool(model, limits.context, count)
        self.info = ModelInfo(
            model=loaded.located.name,
            format=family.name,
            infill=family.infill,
            device=loaded.device,
            kernels=loaded.kernels,
            weights=loaded.weights,
            threads=loaded.threads,
            token_budget=limits.token_budget,
            notes=loaded.notes,
        )

    @property
    def free_caches(self) -> int:
        return self._caches.free

    def has_room(self, user: str) -> bool:
        return bool(self._caches.free_for(user))

    def unread(self, request: Request, user: str) -> int:
        ids = self._builder.build(request).ids
        cached = (entry.reusable(user, ids) for entry in self._caches.free_for(user))
        return len(ids) - max(cached, default=0)

    def answer(self, request: Request, user: str = "", pace: Pace | None = None) -> Steps:
        try:
            yield from self._answer(request, user, pace)
        except Exception as error:
            if self._is_lost():
                raise DeviceLostError("The GPU failed, so the model is started again.") from error
            raise

    def _answer(self, request: Request, user: str, pace: Pace | None) -> Steps:
        prompt = self._builder.build(request)
        check_tokens(self._model, prompt.ids + prompt.taken_back)
        entry = self._caches.take(user, request.path, prompt.ids)
        try:
            with explaining_lack_of_memory():
                yield from self._decoder.answer(
                    request, prompt, entry.cache, pace, entry.predictions
                )
        except Exception:
            entry.cache.rewind(0)  # the failure may have come halfway through a slide
            raise
        finally:
            entry.busy = False


@explaining_lack_of_memory()
def load_parts(options: ModelOptions, report: StateListener) -> tuple[Loaded, Tokenizer, Format]:
    """Each mistake is found before the slow step that it would waste."""
    check_format_name(options.format or None)
    (located, checkpoint), device = find_model(options, report)
    tokenizer, wanted = checkpoint.tokenizer(), options.format or located.format
    family = choose_format(wanted, located.name, checkpoint.config, tokenizer)
    return device.load((located, checkpoint), report), tokenizer, family


@explaining_lack_of_memory()
def load_engine(options: ModelOptions, report: StateListener, caches: int = USUAL_CACHES) -> Engine:
    loaded, tokenizer, family = load_parts(options, report)
    if options.context and (budget := loaded.limits.token_budget) < LEAST_TOKEN_BUDGET:
        raise ForetypeError(
            f"A context of {options.context} tokens leaves {budget} for the prompt, "
            f"which needs at least {LEAST_TOKEN_BUDGET}; raise the setting context."
        )
    loaded, speed = calibrate(loaded, options, report)
    engine = Engine(loaded, tokenizer, family, options.drafts, caches)
    if speed:
        engine.info = replace(engine.info, **asdict(speed))
    # Ready must mean that a request works, and the first one should not pay for set-up.
    for _ in engine.answer(Request("", "", "", max_tokens=1)):
        pass
    return_free_memory()
    return engine
