"""Codabench support: settings, bundles, their validation and rehearsal, the server's programs and the platform's API.

The programs in a bundle ship this file without most of the package, so it must import nothing.
"""
