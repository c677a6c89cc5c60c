"""Recipes, and training by them."""

from mingshi.training.run import train

__all__ = ["train"]
