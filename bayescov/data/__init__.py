"""Tables in, labelled sufficient statistics out."""
