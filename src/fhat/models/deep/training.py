"""The one training loop: minibatches, dropout, penalties and Adam (ISL section 10.7).

All weights lie in one flat tensor, so a step of Adam is one call of PyTorch's fused kernel;
`torch.optim` spends longer than that on its way to the kernel. Every random number comes from NumPy
generators that belong to the run, so runs on different threads cannot disturb each other.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch

from fhat.data.sample import Sample
from fhat.errors import SettingError
from fhat.models.deep.backend import Tensor, single_torch_thread, to_tensor
from fhat.models.deep.dense import DenseLayers, dropout_mask, initial_layers
from fhat.models.deep.network import Network
from fhat.numerics.arrays import Array, Floats, Ints
from fhat.numerics.randomness import Seed, generator
from fhat.numerics.threads import parallel_map, stop_if_cancelled

_MOMENTUM, _MEMORY, _FLOOR = 0.9, 0.999, 1e-8  # Adam's usual constants
_RECENCY = 9  # Step t counts as t^9 in the average of the weights: roughly the last tenth.
_DIVERGED = 1e4  # A constant prediction has a loss of about 1.
_WORK_PER_PIECE, _MOST_PIECES = 25_000_000, 8  # multiplications that repay a trip to the pool


@dataclass(frozen=True)
class Plan:
    """The settings of a run, each with one value."""

    dropout: float
    ridge: float
    lasso: float
    batch_size: int
    learning_rate: float
    device: str
    seed: Seed


class Piece:
    """The gradient of the loss over one fixed share of each minibatch."""

    def __init__(self, run: "Run", number: int) -> None:
        self.network, self.plan = run.network, run.plan
        self.inputs, self.targets, self.importance = run.inputs, run.targets, run.importance
        self.random = generator(run.plan.seed, 2, number)
        self.gradient = torch.zeros_like(run.weights)
        self.own_gradients, self.dense_gradients = run.network.parts(run.views(self.gradient))
        own, dense = run.network.parts(run.views(run.weights))
        self.own = [values.detach().requires_grad_() for values in own]
        self.dense = DenseLayers(dense, run.network.activation)
        self.loss = run.weights.new_zeros(())  # summed over the epoch's rows
        self.mask: Callable[[Tensor], Tensor] | None = None
        if run.plan.dropout:
            self.mask = partial(
                dropout_mask, rate=run.plan.dropout, random=self.random, device=run.plan.device
            )

    def differentiate(self, rows: Ints) -> None:
        """Set `gradient` to that of the loss summed over these rows."""
        inputs = self.inputs
        batch = inputs.take(rows, axis=0) if isinstance(inputs, np.ndarray) else inputs[rows]
        if not self.own:
            self._through_dense(to_tensor(batch, self.plan.device), rows)
            return
        with torch.enable_grad():
            features = self.network.body.features(self.own, batch, self.plan.device, self.random)
            features = features if self.mask is None else features * self.mask(features)
            slopes = self._through_dense(features.detach(), rows).mm(self.dense.transposed[0])
            # Given the slopes as an argument, autograd would spend a second on importing SymPy.
            found = torch.autograd.grad((features * slopes).sum(), self.own)
        for gradient, values in zip(self.own_gradients, found, strict=True):
            gradient.copy_(values)

    def _through_dense(self, features: Tensor, rows: Ints) -> Tensor:
        device = self.plan.device
        outputs, inputs, hidden = self.dense.forward(features, self.mask)
        importance = 1 if self.importance is None else self.importance.take(rows)
        if self.network.classes:
            observed = np.zeros(outputs.shape, np.float32)
            observed[np.arange(len(rows)), self.targets.take(rows)] = importance
            targets, logs = to_tensor(observed, device), outputs.log_softmax(1)
            self.loss.sub_(targets.view(-1).dot(logs.view(-1)))
            slopes = logs.exp_()
            if self.importance is not None:
                slopes.mul_(targets.sum(1, keepdim=True))
            slopes.sub_(targets)
        else:
            slopes = misses = outputs.sub_(to_tensor(self.targets.take(rows, axis=0), device))
            if self.importance is not None:
                slopes = misses * to_tensor(self.importance.take(rows)[:, None], device)
            self.loss.add_(slopes.view(-1).dot(misses.view(-1)))
        return self.dense.backward(slopes, inputs, hidden, self.dense_gradients)


class Run:
    """A network in training. `watch` is told the epochs done so far, and the latest loss.

    It minimises the mean loss (half the squared error of the standardised response, or the log
    loss), plus `ridge / 2` times the squared weights and `lasso` times their absolute values.
    What it predicts with is an average of its recent weights, which takes out the noise of the
    last minibatches. Unlike a falling learning rate, that needs no knowledge of the last epoch, so
    one run passes through the fits of every shorter one.
    """

    def __init__(
        self,
        network: Network,
        plan: Plan,
        sample: Sample,
        watch: Callable[[float, float], None] | None = None,
    ) -> None:
        self.network, self.plan, self.watch = network, plan, watch
        self.inputs, self.targets = network.body.encode(sample.x), sample.y
        if not network.classes:
            standard = (sample.y - network.centre) / (network.spread or 1)
            self.targets = standard.astype(np.float32)[:, None]
        self.importance = None
        if sample.weights is not None:
            self.importance = (sample.weights / sample.weights.mean()).astype(np.float32)

        random = generator(plan.seed, 0)
        arrays = [*network.body.initial(random), *initial_layers(network.widths, random)]
        if network.classes:  # Start from the classes' shares, as a number starts from its mean.
            counts = np.bincount(sample.y, self.importance, network.classes) + 0.5
            arrays[-1] += np.log(counts / counts.mean())
        self.shapes = [values.shape for values in arrays]
        self.weights = self._flat(arrays)
        self.penalised = self._flat([np.full_like(values, values.ndim > 1) for values in arrays])
        self.average = self.weights.clone()
        self.averaged = self.views(self.average)
        self.mean, self.square = torch.zeros_like(self.weights), torch.zeros_like(self.weights)

        self.shuffler = generator(plan.seed, 1)
        batches = -(-len(sample) // plan.batch_size)
        self.bounds = (np.arange(batches + 1) * len(sample) // batches).tolist()
        self.pieces = [Piece(self, number) for number in range(self._count_pieces(batches))]
        self.steps, self.step_count = 0, self.weights.new_zeros(())
        self.losses: list[float] = []  # per epoch: the squared error or log loss met on the way

    def views(self, flat: Tensor) -> list[Tensor]:
        parts = flat.split([math.prod(shape) for shape in self.shapes])
        return [part.view(shape) for part, shape in zip(parts, self.shapes, strict=True)]

    def train_to(self, epochs: int) -> None:
        with single_torch_thread():
            while len(self.losses) < epochs:
                self._epoch()

    def predict(self, inputs: Array) -> Floats:
        return self.network.predict(self.averaged, inputs, self.plan.device)

    def arrays(self) -> tuple[Array, ...]:
        return tuple(values.cpu().numpy().copy() for values in self.averaged)

    def _flat(self, arrays: Sequence[Array]) -> Tensor:
        return to_tensor(np.concatenate([values.ravel() for values in arrays]), self.plan.device)

    def _count_pieces(self, batches: int) -> int:
        if self.plan.device != "cpu" or not isinstance(self.inputs, np.ndarray):
            return 1
        rows = len(self.targets) // batches
        most = min(rows * self.network.work // _WORK_PER_PIECE, rows // 16, _MOST_PIECES)
        return 2 ** int(math.log2(max(most, 1)))

    def _epoch(self) -> None:
        order, batches = self.shuffler.permutation(len(self.targets)), len(self.bounds) - 1
        for batch in range(batches):
            stop_if_cancelled()
            rows = order[self.bounds[batch] : self.bounds[batch + 1]]
            self._step(self._gradient(rows), len(rows))
            if self.watch is not None and batch % 8 == 0:
                self.watch(len(self.losses) + batch / batches, (self.losses or [math.nan])[-1])

        loss = sum(piece.loss.item() for piece in self.pieces) / len(order)
        for piece in self.pieces:
            piece.loss.zero_()
        if not (loss < _DIVERGED and math.isfinite(self.square.sum().item() + self.average.sum())):
            raise SettingError(
                f"Training diverged in epoch {len(self.losses) + 1}: the loss reached {loss:.3g}, "
                f"where about 1 is usual. Use a learning_rate well below "
                f"{self.plan.learning_rate:g}, and standardised predictors."
            )
        self.losses.append(loss if self.network.classes else loss * self.network.spread**2)

    def _gradient(self, rows: Ints) -> Tensor:
        first, *others = self.pieces
        if not others:
            first.differentiate(rows)
            return first.gradient

        def differentiate(number: int) -> None:
            with single_torch_thread():
                self.pieces[number].differentiate(rows[number :: len(self.pieces)])

        parallel_map(differentiate, range(len(self.pieces)))
        for piece in others:
            first.gradient.add_(piece.gradient)
        return first.gradient

    def _step(self, gradient: Tensor, rows: int) -> None:
        """One step of Adam. The gradient is of a sum over rows, and so are the running means."""
        plan = self.plan
        self.steps += 1
        if plan.ridge:
            gradient.addcmul_(self.weights, self.penalised, value=plan.ridge * rows)
        if plan.lasso:
            gradient.addcmul_(self.weights.sign(), self.penalised, value=plan.lasso * rows)
        torch._fused_adam_(
            *([self.weights], [gradient], [self.mean], [self.square], []),
            [self.step_count.fill_(self.steps)],
            lr=plan.learning_rate,
            beta1=_MOMENTUM,
            beta2=_MEMORY,
            weight_decay=0.0,
            eps=_FLOOR * rows,
            amsgrad=False,
            maximize=False,
        )
        self.average.lerp_(self.weights, (_RECENCY + 1) / (_RECENCY + self.steps))
        if self.steps % 128 == 0:
            # What belongs to idle units decays towards denormal numbers, which can be very slow.
            for values in (self.weights, self.average, self.mean, self.square):
                values.copy_(values.hardshrink(1e-20))
