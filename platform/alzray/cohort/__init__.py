"""Who is studied: the labelled visits, their splits by subject, and the checks that nobody counts twice."""
