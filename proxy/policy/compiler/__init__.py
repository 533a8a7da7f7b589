"""From the sections of a file to the model, with every check that spans more than one key."""
