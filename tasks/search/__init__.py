"""How text is split into words. A released migration imports it from here."""
