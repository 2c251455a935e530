import java.nio.file.Files;
import java.nio.file.Path;
import libsvm.svm;
import libsvm.svm_model;
import libsvm.svm_node;

/** Prints the decision values of Java LibSVM: DecisionValues ROWS MODEL..., with dense rows. */
public class DecisionValues {
    public static void main(String[] arguments) throws Exception {
        for (int at = 1; at < arguments.length; at++) {
            svm_model model = svm.svm_load_model(arguments[at]);
            for (String line : Files.readAllLines(Path.of(arguments[0]))) {
                String[] words = line.split(" ");
                svm_node[] row = new svm_node[words.length];
                for (int column = 0; column < words.length; column++) {
                    row[column] = new svm_node();
                    row[column].index = column + 1;
                    row[column].value = Double.parseDouble(words[column]);
                }
                double[] values = new double[model.nr_class * (model.nr_class - 1) / 2];
                svm.svm_predict_values(model, row, values);
                for (double value : values) System.out.println(value);
            }
        }
    }
}
