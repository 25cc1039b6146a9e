"""Keywords, lasting sounds and the sound of a healthy machine."""
