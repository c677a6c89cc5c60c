"""Stand-ins for CRF++ and sklearn-crfsuite, as thin edges over our trainer."""
