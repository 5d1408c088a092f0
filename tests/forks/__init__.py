"""Runs the command and its workers in forks of a server that has already imported them.

Imports are five sixths of a small run. A fork has its own variables, folder and output, and loads
the stand-ins itself. A process starts afresh whenever its variables would make it start otherwise
than the server did, as for another release of ROCm.

A fork cannot show what a command imports or how it starts. ``support.gemm_runner`` and
``Runs.start`` never fork.
"""
