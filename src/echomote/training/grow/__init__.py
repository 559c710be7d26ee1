"""Grows a reservoir ring by ring, from a large pool of candidates, with a big bank as the teacher."""
