"""V562: would the tests notice if the model's own SQL were wrong?"""
