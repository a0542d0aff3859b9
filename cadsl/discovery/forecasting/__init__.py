"""The chances of the next frame, averaged over every model that the data leaves open."""
