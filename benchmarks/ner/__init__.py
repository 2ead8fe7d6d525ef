"""Named-entity recognition from weak labels and other domains, against PABI's forecast."""
