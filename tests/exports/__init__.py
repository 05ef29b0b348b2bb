"""Seeded exports of the ordinary sort, and a user who follows every message's advice.

They are drawn from the manual and from what real exports look like, and know their own truth.
"""
