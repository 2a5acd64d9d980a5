"""Exports the trained model to ONNX twice: as it is, and with a deliberate mistake that changes no prediction."""

from pathlib import Path

import torch
from models import Mlp
from safetensors.torch import load_model

HERE = Path(__file__).parent


class Tripled(Mlp):
    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        return 3 * super().forward(pixels)


def export(model: Mlp, name: str) -> None:
    load_model(model, HERE / "../../example_project/checkpoints/small.safetensors")
    torch.onnx.export(
        model.eval(),
        (torch.zeros(2, 64),),
        HERE / "built" / name,
        output_names=["logits"],
        dynamic_shapes=({0: "batch"},),
        external_data=False,
        verbose=False,
    )


(HERE / "built").mkdir(exist_ok=True)
export(Mlp(), "export.onnx")
export(Tripled(), "tripled.onnx")
