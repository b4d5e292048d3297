"""Times Raddle beside its peers. See docs/performance.md, or run `python -m bench --help`."""
