"""PyTorch's loops, on random weights."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional
from worker import Loop

HALF = torch.bfloat16

torch.backends.cudnn.benchmark = False
torch.backends.cudnn.deterministic = True


def start() -> None:
    torch.cuda.empty_cache()
    torch.manual_seed(1)


def to_bytes(result: Tensor) -> bytes:
    fetched: bytes = result.detach().cpu().double().numpy().tobytes()
    return fetched


def number_to_bytes(result: float) -> bytes:
    return repr(result).encode()


class Graph:
    """A captured function. It keeps the function, and so the tensors that the graph uses."""

    def __init__(self, function: Callable[[], Tensor]) -> None:
        self.function = function
        stream = torch.cuda.Stream()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            for _ in range(3):
                function()
        torch.cuda.current_stream().wait_stream(stream)
        self.graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self.graph):
            self.output = function()

    def replay(self) -> Tensor:
        self.graph.replay()
        return self.output


def resnet(batch: int) -> tuple[torch.nn.Module, Tensor]:
    import torchvision

    start()
    with torch.device("cuda"):
        model = torchvision.models.resnet50(weights=None)
    images = torch.randn(batch, 3, 224, 224, device="cuda", dtype=HALF)
    layout = torch.channels_last
    return model.to(memory_format=layout), images.contiguous(memory_format=layout)


def resnet_inference(batch: int) -> Callable[[], Tensor]:
    model, images = resnet(batch)
    model = model.to(HALF).eval().requires_grad_(False)

    def forward() -> Tensor:
        first = images[0]
        first.copy_(first.roll(1, -1))
        return model(images)

    return forward


def decode_step() -> Graph:
    """One token through 30 layers of 134 million weights each."""
    start()
    width, inner = 4096, 16384

    def weights(rows: int, columns: int) -> Tensor:
        return torch.randn(rows, columns, device="cuda", dtype=HALF).mul_(columns**-0.5)

    layers = [(weights(inner, width), weights(width, inner)) for _ in range(30)]
    state = torch.randn(1, width, device="cuda", dtype=HALF)

    def forward() -> Tensor:
        hidden = state
        for up, down in layers:
            raised = functional.linear(functional.rms_norm(hidden, (width,)), up)
            hidden = hidden + functional.linear(functional.silu(raised), down)
        state.copy_(functional.rms_norm(hidden, (width,)).roll(1, -1))
        return hidden.argmax()

    return Graph(forward)


def training_step() -> Callable[[], Tensor]:
    model, images = resnet(256)
    labels = torch.randint(1000, (len(images),), device="cuda")
    optimiser = torch.optim.SGD(model.parameters(), lr=1e-3, momentum=0.9)

    def step() -> Tensor:
        optimiser.zero_grad(set_to_none=True)
        with torch.autocast("cuda", dtype=HALF):
            loss = functional.cross_entropy(model(images), labels)
        loss.backward()
        optimiser.step()
        return loss.detach()

    return step


def loop_resnet_graph() -> Loop:
    graph = Graph(resnet_inference(1))
    return Loop(lambda: graph.replay().cpu(), to_bytes)


def loop_decode_item() -> Loop:
    graph = decode_step()
    return Loop(lambda: graph.replay().item(), number_to_bytes)


def loop_decode_synchronize() -> Loop:
    graph = decode_step()

    def step() -> Tensor:
        token = graph.replay()
        torch.cuda.synchronize()
        return token

    return Loop(step, to_bytes)


def loop_eager_1() -> Loop:
    forward = resnet_inference(1)
    return Loop(lambda: forward().cpu(), to_bytes)


def loop_eager_256() -> Loop:
    forward = resnet_inference(256)
    return Loop(lambda: forward().cpu(), to_bytes, least_steps=8)


def loop_train_item() -> Loop:
    step = training_step()
    return Loop(lambda: step().item(), number_to_bytes, least_steps=4)


def loop_train_no_wait() -> Loop:
    """It takes a few steps to fill the driver's queue, so its slices are long."""
    return Loop(training_step(), to_bytes, least_steps=10)


def loop_generate() -> Loop:
    import transformers

    start()
    length = 16
    config = transformers.LlamaConfig(
        vocab_size=32000,
        hidden_size=1024,
        intermediate_size=2816,
        num_hidden_layers=8,
        num_attention_heads=16,
        num_key_value_heads=4,
        max_position_embeddings=256,
    )
    with torch.device("cuda"):
        model = transformers.LlamaForCausalLM(config)
    model = model.to(device="cuda", dtype=HALF).eval()
    prompt = torch.randint(3, config.vocab_size, (1, length), device="cuda")
    mask = torch.ones_like(prompt)

    def step() -> Tensor:
        tokens = model.generate(
            prompt,
            attention_mask=mask,
            do_sample=False,
            min_new_tokens=length,
            max_new_tokens=length,
            pad_token_id=0,
        )
        prompt.copy_(tokens[:, -length:])
        return tokens.cpu()

    return Loop(step, to_bytes, least_steps=2)


def loop_compile() -> Loop:
    """It has no reduction but the products, as tuning could give two processes different sums."""
    start()
    width = 4096
    weights = [torch.randn(width, width, device="cuda", dtype=HALF) * 0.03 for _ in range(8)]
    state = torch.randn(2 * width, width, device="cuda", dtype=HALF)

    @torch.compile
    def forward(hidden: Tensor) -> Tensor:
        for weight in weights:
            hidden = torch.tanh(hidden @ weight) + 0.5 * hidden
        return hidden

    def step() -> Tensor:
        nonlocal state
        state = forward(state)
        return state[0].cpu()

    return Loop(step, to_bytes)
