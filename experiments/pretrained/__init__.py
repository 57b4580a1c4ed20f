"""The training of the taggers that ship with jaxtag."""
