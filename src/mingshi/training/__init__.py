"""Recipes, and training by them."""

from mingshi.training.distilling.run import distill
from mingshi.training.run import train

__all__ = ["distill", "train"]
