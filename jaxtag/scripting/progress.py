"""The commands' progress bar, for users' own scripts."""

from jaxtag._utils.progress import progress_bar

__all__ = ["progress_bar"]
