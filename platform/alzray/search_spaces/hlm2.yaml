fuzziness: {uniform: [1.5, 3.0]}
