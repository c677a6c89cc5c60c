"""Text as arrays: packing, normalising, sentences and windows, lexicon and segmentation."""
