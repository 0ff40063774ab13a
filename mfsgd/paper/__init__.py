"""The experiments of Descours, Guillin, Michel and Nectoux (2024), and their published values."""
