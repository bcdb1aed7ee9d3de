"""Generating text and transcribing speech, in Octet and in its peers."""
