"""Run a small PyTorch model through PyTorch's own NNAPI backend, and compare with eager mode."""

import torch
from torch.backends._nnapi.prepare import convert_model_to_nnapi

import nnapi_py.native  # noqa: F401  PyTorch opens the library by name, which finds a loaded one.


class Network(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.convolution = torch.nn.Conv2d(3, 16, 3, padding=1)
        self.classifier = torch.nn.Linear(16, 10)

    def forward(self, image: torch.Tensor) -> torch.Tensor:
        features = torch.relu(self.convolution(image))
        logits = self.classifier(features.mean([2, 3]))
        return torch.log_softmax(logits, dim=1)  # Only nnapi-reference has this operation.


def main() -> None:
    torch.manual_seed(0)
    network, image = Network().eval(), torch.randn(1, 3, 64, 64)
    with torch.no_grad():
        converted = convert_model_to_nnapi(torch.jit.trace(network, image), image)
        difference = (converted(image) - network(image)).abs().max()
    print(f"The largest difference from eager PyTorch is {difference:.1e}.")


if __name__ == "__main__":
    main()
