"""Class association rules: Apriori, Predictive Apriori and Tertius."""
