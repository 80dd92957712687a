"""From fish records to a stock's figures: weights, distributions, summaries and exports."""
