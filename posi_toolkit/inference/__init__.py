"""From influences to intervals and tests. Nothing here depends on the loss."""
