"""ResNet-18 with a frozen backbone, so that only its new head trains and travels."""

from torch import nn
from torchvision.models import resnet18


def build_model(schema) -> nn.Module:
    """timm and torchvision name this network's tensors alike, so timm's weights load without timm."""
    model = resnet18().requires_grad_(False)
    model.fc = nn.Linear(model.fc.in_features, schema.outputs)
    return model
