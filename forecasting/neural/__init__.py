"""One network and one training loop. The only package that imports torch."""
