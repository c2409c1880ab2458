"""Does searching pay on code, on maths and on a real database?"""
